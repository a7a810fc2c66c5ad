' The engine's process, started through xlwings' DLL. What runs is fixed when the add-in is built: nothing is
' read from a workbook, its directory or a settings file.
' This is a class because a formula can call any procedure of an ordinary module, private ones included.
Option Explicit

#If Win64 Then
Private Declare PtrSafe Function XLPyDLLActivateAuto Lib "xlwings64-$xlwings.dll" (ByRef result As Variant, ByVal commandLine As String, ByVal mode As Long) As Long
Private Const DLL_NAME As String = "xlwings64-$xlwings.dll"
#Else
Private Declare PtrSafe Function XLPyDLLActivateAuto Lib "xlwings32-$xlwings.dll" (ByRef result As Variant, ByVal commandLine As String, ByVal mode As Long) As Long
Private Const DLL_NAME As String = "xlwings32-$xlwings.dll"
#End If
Private Declare PtrSafe Function LoadLibraryW Lib "kernel32" (ByVal path As LongPtr) As LongPtr
Private Declare PtrSafe Function GetCurrentDirectoryW Lib "kernel32" (ByVal size As Long, ByVal buffer As LongPtr) As Long
Private Declare PtrSafe Function SetCurrentDirectoryW Lib "kernel32" (ByVal path As LongPtr) As Long

Private Const START_ENGINE As Long = 1
Private Const STOP_ENGINE As Long = -1
Private Const COM_OUT_OF_MEMORY As Long = -2147024882
Private Const MAX_PATH_LENGTH As Long = 1024
Private Const RESTART_DELAY_SECONDS As Long = 10

Private server As Object
Private failureCount As Long
Private failureReason As String
Private failedAt As Double

' The engine raises nothing itself, so an error here means that its process has ended. The reply is
' then a string instead of an array, and the next request starts another engine.
Public Function InvokeServer(ByRef request As Variant) As Variant
    Dim unused As Variant
    If server Is Nothing Then StartServer
    On Error GoTo engineFailed
    ' The brackets pass a copy, which COM need not carry back.
    InvokeServer = server.CallUDF("xlcostml.hosts.excel.server", "handle_request", (request))
    Exit Function
engineFailed:
    If Err.Number = USER_INTERRUPT Then Err.Raise USER_INTERRUPT
    If Err.Number = OUT_OF_MEMORY Or Err.Number = COM_OUT_OF_MEMORY Then Err.Raise OUT_OF_MEMORY
    ' The DLL reverses the lines of a Python traceback, so the cause comes first.
    InvokeServer = Left(Err.Description, 400)
    Set server = Nothing
    XLPyDLLActivateAuto unused, BuildCommandLine(), STOP_ENGINE
    failureCount = failureCount + 1
End Function

' The DLL keeps one class id for each command, and COM may go on routing that id to an engine that has died.
Private Function BuildCommandLine() As String
    BuildCommandLine = GetEngineCommand()
    If failureCount > 0 Then BuildCommandLine = GetEngineCommand() & " " & failureCount
End Function

' Raises reason, as does every request for the next RESTART_DELAY_SECONDS; otherwise each formula would start Python.
Public Sub RaiseFailure(ByVal reason As String)
    failureReason = reason & DOCTOR_HINT
    failedAt = Timer
    RaiseError failureReason
End Sub

Private Sub StartServer()
    Dim errorMessage As String
    If failureReason <> "" And Abs(Timer - failedAt) <= RESTART_DELAY_SECONDS Then RaiseError failureReason
    failureReason = ""
    errorMessage = LaunchProcess()
    If errorMessage <> "" Then RaiseFailure "The Cost ML engine did not start. " & errorMessage
End Sub

' Returns an error message, or "" on success. The DLL takes its command in the ANSI code page, which cannot encode
' every path, so Python is started from its own directory.
Private Function LaunchProcess() As String
    Dim libraryPath As String, pythonDirectory As String, previousDirectory As String, result As Variant, returnCode As Long
    libraryPath = GetDllDirectory() & "\" & DLL_NAME
    pythonDirectory = GetPythonDirectory()
    previousDirectory = String(MAX_PATH_LENGTH, vbNullChar)
    GetCurrentDirectoryW MAX_PATH_LENGTH, StrPtr(previousDirectory)
    If LoadLibraryW(StrPtr(libraryPath)) = 0 Then
        LaunchProcess = libraryPath & " cannot be loaded."
    ElseIf SetCurrentDirectoryW(StrPtr(pythonDirectory)) = 0 Then
        LaunchProcess = pythonDirectory & " is missing."
    Else
        returnCode = XLPyDLLActivateAuto(result, BuildCommandLine(), START_ENGINE)
        SetCurrentDirectoryW StrPtr(previousDirectory)
        If returnCode = 0 Then Set server = result Else LaunchProcess = CStr(result)
        If returnCode <> 0 Then failureCount = failureCount + 1
    End If
End Function
