Attribute VB_Name = "CmlRecalculation"
' Forces cells to recalculate, so that the engine refits the models that it no longer holds. A formula
' cannot recalculate other cells, so its request is queued until Excel has finished calculating.
Option Explicit
Option Private Module

' The longest chain of model cells, each computed from the previous one, that manual mode refits.
Private Const MAX_MODEL_PASSES As Long = 8

Private pendingCells As Collection
Private isProcessingPending As Boolean

Public Sub QueueRecalculation(ByVal cell As Range)
    If isProcessingPending Or cell Is Nothing Then Exit Sub
    If pendingCells Is Nothing Then Set pendingCells = New Collection
    pendingCells.Add cell
    ThisWorkbook.SubscribeToEvents
End Sub

Public Function IsRecalculating() As Boolean
    IsRecalculating = isProcessingPending
End Function

' Runs after each calculation. Its own recalculation queues nothing, so it cannot loop.
Public Sub ProcessPendingCells()
    Dim book As Workbook, models As New Collection, cancelKey As Long
    If isProcessingPending Or pendingCells Is Nothing Then Exit Sub
    cancelKey = SwapCancelKey(xlDisabled)
    isProcessingPending = True
    On Error Resume Next
    For Each book In Application.Workbooks
        CollectModelCells book, ContainsAnyCell(book, pendingCells), models
    Next book
    RecalculateCells models
    RecalculateSheets pendingCells
    Set pendingCells = Nothing
    isProcessingPending = False
    SwapCancelKey cancelKey
End Sub

Public Sub RecalculateModels(ByVal book As Workbook)
    Dim models As New Collection
    CollectModelCells book, False, models
    RecalculateCells models
End Sub

' Adds the cells of book that may return a model. A hidden formula may, so includesHidden adds those too.
Private Sub CollectModelCells(ByVal book As Workbook, ByVal includesHidden As Boolean, ByVal models As Collection)
    Dim sheet As Worksheet, cell As Variant, addInNames As Collection
    Set addInNames = FindAddInNames(book, False)
    For Each sheet In book.Worksheets
        For Each cell In FindFormulaCells(sheet, IIf(addInNames.Count > 0, "", "CML_"))
            If HidesFormulas(cell) Then
                If includesHidden Then models.Add cell
            ElseIf ReturnsModel(cell.Formula) Or UsesAnyName(cell.Formula, addInNames) Then
                models.Add cell
            End If
        Next cell
    Next sheet
End Sub

Private Function ContainsAnyCell(ByVal book As Workbook, ByVal targetCells As Collection) As Boolean
    Dim sheet As Variant
    For Each sheet In ListSheets(targetCells)
        If sheet.Parent.Name = book.Name Then ContainsAnyCell = True
    Next sheet
End Function

' Range.Calculate forces a calculation only in manual mode, and there it does not follow dependencies. So it
' repeats until a pass after the first changes nothing.
Private Sub RecalculateCells(ByVal targetCells As Collection)
    Dim cell As Variant, passIndex As Long, previousText As String, hasChanged As Boolean
    If targetCells.Count = 0 Then Exit Sub
    If Application.Calculation <> xlCalculationManual Then RecalculateSheets targetCells: Exit Sub
    On Error Resume Next
    For passIndex = 1 To MAX_MODEL_PASSES
        hasChanged = (passIndex = 1)
        For Each cell In targetCells
            previousText = CStr(cell.Value2)
            GetFormulaAnchor(cell).Calculate
            If CStr(cell.Value2) <> previousText Then hasChanged = True
        Next cell
        If Not hasChanged Then Exit For
    Next passIndex
End Sub

' Enabling calculation marks every cell of a sheet as dirty, and their dependents with them. Range.Dirty is
' unreliable off the active sheet. A sheet whose calculation the user has disabled stays so.
Private Sub RecalculateSheets(ByVal targetCells As Collection)
    Dim sheet As Variant
    On Error Resume Next
    For Each sheet In ListSheets(targetCells)
        If sheet.EnableCalculation Then
            sheet.EnableCalculation = False
            sheet.EnableCalculation = True
            If Application.Calculation = xlCalculationManual Then sheet.Calculate
        End If
    Next sheet
End Sub

' The distinct sheets of targetCells.
Private Function ListSheets(ByVal targetCells As Collection) As Collection
    Dim distinctSheets As New Collection, cell As Variant
    ' Add fails for a duplicate key, and for a cell that was deleted or closed after it was queued.
    On Error Resume Next
    For Each cell In targetCells
        distinctSheets.Add cell.Worksheet, GetSheetKey(cell)
    Next cell
    Set ListSheets = distinctSheets
End Function
