Attribute VB_Name = "CmlBridge"
' Sends a request to the engine and unpacks its reply.
Option Explicit
Option Private Module

Public Const APP_TITLE As String = "Cost ML"
Public Const DOCTOR_HINT As String = " To find the cause, run: python install_addin.py --doctor"
Public Const USER_INTERRUPT As Long = 18
Public Const OUT_OF_MEMORY As Long = 7

' A reply is one flat list: a status, the numbers of rows and columns, then the cells row by row.
Public Const STATUS_NEEDS_RECALCULATION As Long = 1
Private Const STATUS_FAILED As Long = 2
Private Const STATUS_PENDING As Long = 3
Private Const FIRST_CELL_INDEX As Long = 3

Private engine As CmlEngine

' Returns one value or a 1-based array. A failure raises an error whose description is for the user.
' A request may hold millions of cells, so it is always passed ByRef.
Public Function SendRequest(ByRef request As Variant, Optional ByRef status As Long) As Variant
    Dim reply As Variant
    If engine Is Nothing Then Set engine = New CmlEngine
    reply = AwaitReply(request)
    If Not IsArray(reply) Then reply = AwaitReply(request)
    If Not IsArray(reply) Then engine.RaiseFailure "The Cost ML engine stopped: " & reply
    status = reply(0)
    If status = STATUS_FAILED Then RaiseError reply(FIRST_CELL_INDEX)
    SendRequest = UnpackReply(reply)
End Function

' Excel shows a dialog once a COM call has blocked for a minute, and handles Esc only between calls.
Private Function AwaitReply(ByRef request As Variant) As Variant
    Dim reply As Variant
    reply = engine.InvokeServer(request)
    Do While IsArray(reply)
        If reply(0) <> STATUS_PENDING Then Exit Do
        reply = engine.InvokeServer(Array("poll"))
    Loop
    AwaitReply = reply
End Function

' Sets EnableCancelKey and returns its previous value. Excel resets it to xlInterrupt whenever it is idle.
Public Function SwapCancelKey(ByVal mode As Long) As Long
    SwapCancelKey = xlInterrupt
    ' Excel may refuse the assignment inside a formula.
    On Error Resume Next
    SwapCancelKey = Application.EnableCancelKey
    Application.EnableCancelKey = mode
End Function

Public Sub RaiseError(ByVal reason As String)
    Err.Raise vbObjectError + 513, APP_TITLE, reason
End Sub

' Python cannot send an error value. It sends every number as a Double, and an error's number as a Long.
Private Function UnpackReply(ByRef reply As Variant) As Variant
    Dim grid() As Variant, rowIndex As Long, columnIndex As Long, replyIndex As Long
    ReDim grid(1 To reply(1), 1 To reply(2))
    replyIndex = FIRST_CELL_INDEX
    For rowIndex = 1 To reply(1)
        For columnIndex = 1 To reply(2)
            If VarType(reply(replyIndex)) = vbLong Then
                grid(rowIndex, columnIndex) = CVErr(reply(replyIndex))
            Else
                grid(rowIndex, columnIndex) = reply(replyIndex)
            End If
            replyIndex = replyIndex + 1
        Next columnIndex
    Next rowIndex
    If replyIndex = FIRST_CELL_INDEX + 1 Then UnpackReply = grid(1, 1) Else UnpackReply = grid
End Function
