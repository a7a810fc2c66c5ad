Attribute VB_Name = "CmlCalculation"
' Evaluates the CML_ functions.
Option Explicit
Option Private Module

Public Function CallFunction(ByVal functionName As String, ByRef arguments As Variant) As Variant
    Dim status As Long, cancelKey As Long, errorNumber As Long
    If IsAnyUncalculated(arguments) Then CallFunction = CVErr(xlErrNA): Exit Function
    cancelKey = SwapCancelKey(xlErrorHandler)
    On Error GoTo failed
    CallFunction = SendRequest(Array("call", functionName, GetCellAddress(GetCallingCell()), arguments), status)
    If status = STATUS_NEEDS_RECALCULATION Then QueueRecalculation GetCallingCell()
    SwapCancelKey cancelKey
    Exit Function
failed:
    errorNumber = Err.Number
    SwapCancelKey xlDisabled
    CallFunction = ReportAbortedCall(functionName, errorNumber)
    SwapCancelKey cancelKey
End Function

Private Function IsAnyUncalculated(ByRef arguments As Variant) As Boolean
    Dim index As Long
    If Not IsArray(arguments) Then Exit Function
    For index = 0 To UBound(arguments)
        If arguments(index)(0) = "uncalculated" Then IsAnyUncalculated = True
    Next index
End Function

' A new call makes the engine interrupt the previous one. This one fails, and so records the reason for CML_WHY.
Private Function ReportAbortedCall(ByVal functionName As String, ByVal errorNumber As Long) As Variant
    ReportAbortedCall = CVErr(xlErrValue)
    If errorNumber <> USER_INTERRUPT And errorNumber <> OUT_OF_MEMORY Then Exit Function
    On Error Resume Next
    ReportAbortedCall = SendRequest(Array("call", functionName, GetCellAddress(GetCallingCell()), _
        Array(Array(IIf(errorNumber = USER_INTERRUPT, "cancelled", "memory")))))
End Function

' Returns the reason for the error in cell, or the connection error if the engine is unreachable.
Public Function GetErrorReason(ByVal functionName As String, Optional ByRef cell As Variant) As Variant
    Dim status As Long, arguments As Variant
    On Error GoTo unreachable
    arguments = Array(PackArgument(cell))
    If IsAnyUncalculated(arguments) Then GetErrorReason = CVErr(xlErrNA): Exit Function
    GetErrorReason = SendRequest(Array("call", functionName, GetCellAddress(GetCallingCell()), arguments), status)
    ' The error is older than the engine, so its formula must fail again to give the reason.
    If status = STATUS_NEEDS_RECALCULATION And TypeName(cell) = "Range" Then
        QueueRecalculation FollowReferences(cell.Cells(1, 1))
        QueueRecalculation GetCallingCell()
    End If
    Exit Function
unreachable:
    GetErrorReason = Err.Description
End Function

' The function wizard calculates at every keystroke, and disables the toolbars while it is open. So does a
' workbook that is loading, which is why a deferred cell is calculated afterwards.
Public Function TryDeferCalculation() As Boolean
    On Error GoTo calculateNow
    If IsRecalculating() Or GetCallingCell() Is Nothing Or Not Application.EnableEvents Then Exit Function
    If Application.CommandBars("Standard").Controls(1).Enabled Then Exit Function
    QueueRecalculation GetCallingCell()
    TryDeferCalculation = True
calculateNow:
End Function
