' Excel's events, for every workbook.
Option Explicit

Private WithEvents App As Application
Private pendingProtectedViewBook As Workbook

' Called again before it matters, since resetting the VBA project clears App.
Public Sub SubscribeToEvents()
    If App Is Nothing Then Set App = Application
End Sub

Private Sub Workbook_Open()
    Dim book As Workbook
    SubscribeToEvents
    For Each book In Application.Workbooks
        ConnectWorkbook book
    Next book
End Sub

' A workbook that is leaving Protected View refuses changes until it has been activated.
Private Sub App_WorkbookOpen(ByVal Wb As Workbook)
    If Application.ProtectedViewWindows.Count > 0 Then Set pendingProtectedViewBook = Wb Else ConnectWorkbook Wb
End Sub

Private Sub App_WorkbookActivate(ByVal Wb As Workbook)
    If Wb Is pendingProtectedViewBook Then
        Set pendingProtectedViewBook = Nothing
        ConnectWorkbook Wb
    End If
End Sub

Private Sub App_AfterCalculate()
    ProcessPendingCells
End Sub
