Attribute VB_Name = "CmlRibbon"
' The ribbon's commands. A control's id names its command, and its tag a method or a template.
Option Explicit
Option Private Module

Private isBusy As Boolean

Public Sub OnCostMlCommand(control As IRibbonControl)
    Dim errorMessage As String
    ' The ribbon stays live while a job is awaited.
    If isBusy Then Exit Sub
    isBusy = True
    On Error GoTo failed
    Application.EnableCancelKey = xlErrorHandler
    ThisWorkbook.SubscribeToEvents
    RunCommand Split(control.ID, "_")(0), control.Tag
finished:
    On Error Resume Next
    Application.EnableCancelKey = xlDisabled
    EndJob
    If errorMessage = "" Then errorMessage = Err.Description
    Application.StatusBar = False
    isBusy = False
    Application.EnableCancelKey = xlInterrupt
    If errorMessage <> "" Then MsgBox errorMessage, vbExclamation, APP_TITLE
    Exit Sub
failed:
    If Err.Number <> USER_INTERRUPT Then errorMessage = Err.Description
    Resume finished
End Sub

Private Sub RunCommand(ByVal action As String, ByVal choice As String)
    Select Case action
        Case "compare"
            If TryRunJob(action, GetSelectedTable(), choice) Then OpenResultWorkbook
        Case "rollup"
            If TryRunJob(action, RestoreModels(GetSelectedTable()), choice) Then OpenResultWorkbook
        Case "cer"
            DocumentModel RestoreModels(GetSelectedCells().Cells(1, 1))
        Case "fit", "check"
            InsertSheetOrOpenReport action, GetSelectedTable(), choice
        Case "template"
            AwaitJob Array(action, choice)
            ConnectWorkbook OpenResultWorkbook()
        Case "help"
            AwaitJob Array(action)
            WriteLiveSheet Application.Workbooks.Add(xlWBATWorksheet).Worksheets(1)
        Case "explain"
            ExplainError GetSelectedCells().Cells(1, 1)
        Case "review"
            SaveReviewCopy GetEditableWorkbook()
    End Select
End Sub

' Runs the job to its end, unless the user cancels the confirmation.
Private Function TryRunJob(ByVal action As String, ByVal table As Range, ByVal choice As String) As Boolean
    Dim selectionRequest As Variant
    selectionRequest = ConfirmSelection(table, action, choice)
    If IsEmpty(selectionRequest) Then Exit Function
    AwaitJob Array(action, selectionRequest, choice)
    TryRunJob = True
End Function

Private Sub InsertSheetOrOpenReport(ByVal action As String, ByVal table As Range, ByVal choice As String)
    Dim book As Workbook
    Set book = table.Worksheet.Parent
    If Not TryRunJob(action, table, choice) Then Exit Sub
    If SendRequest(Array("is_workbook")) Then
        OpenResultWorkbook
    ElseIf book.ProtectStructure Then
        RaiseError "This workbook's structure is protected, so no sheet can be added. Unprotect it on the Review tab."
    Else
        WriteLiveSheet book.Worksheets.Add(After:=table.Worksheet, Count:=1)
    End If
End Sub

' Recalculates the model and estimate cells if block shows one that the engine no longer holds. Returns block.
Private Function RestoreModels(ByVal block As Range) As Range
    If SendRequest(Array("has_uncached_models", PackArgument(block))) Then
        QueueRecalculation block.Cells(1, 1)
        ProcessPendingCells
    End If
    Set RestoreModels = block
End Function

Private Sub DocumentModel(ByVal cell As Range)
    AwaitJob Array("cer", PackArgument(cell), FormatSheetPrefix(cell.Worksheet) & cell.Address)
    OpenResultWorkbook
End Sub

Private Sub ExplainError(ByVal cell As Range)
    Dim sourceCell As Range
    Set sourceCell = FollowReferences(cell)
    If CallsAddIn(ReadFormula(GetFormulaAnchor(sourceCell).Cells(1, 1))) And IsError(cell.Value2) Then
        If ShowsNameError(cell) Then ConnectWorkbook cell.Worksheet.Parent
        ' The error may be older than the engine, which then has no reason for it.
        QueueRecalculation sourceCell
        ProcessPendingCells
    End If
    MsgBox GetErrorReason("CML_WHY", cell), vbInformation, APP_TITLE & ": " & cell.Address(False, False)
End Sub
