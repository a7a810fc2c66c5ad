Attribute VB_Name = "CmlFormulas"
' Finds, reads and enters formulas. A cell is declared As Object wherever its member came with dynamic arrays,
' so that the add-in still compiles in Excel 2016 and 2019.
Option Explicit
Option Private Module

Private Const MAX_REFERENCE_DEPTH As Long = 10
Private Const MAX_BLOCK_CELLS As Long = 10000

' Every cell whose formula calls one of our functions.
Public Function FindAddInCells(ByVal book As Workbook) As Collection
    Dim matches As New Collection, sheet As Worksheet, cell As Variant
    For Each sheet In book.Worksheets
        For Each cell In FindFormulaCells(sheet, "CML_")
            If CallsAddIn(ReadFormula(cell)) Then matches.Add cell
        Next cell
    Next sheet
    Set FindAddInCells = matches
End Function

' The cells whose formula contains searchText, or is hidden. Range.Find would overwrite the settings of the
' user's and other macros' searches, and skip filtered rows; SpecialCells fails on a protected sheet.
Public Function FindFormulaCells(ByVal sheet As Worksheet, ByVal searchText As String) As Collection
    Dim matches As New Collection
    CollectFormulaCells sheet.UsedRange, searchText, matches
    Set FindFormulaCells = matches
End Function

' Bisects block until its formulas can be read as one array.
Private Sub CollectFormulaCells(ByVal block As Range, ByVal searchText As String, ByVal matches As Collection)
    Dim formulas As Variant, rowIndex As Long, columnIndex As Long, half As Variant
    If Not ContainsFormulas(block) Then Exit Sub
    If block.CountLarge = 1 Then
        If HidesFormulas(block) Or InStr(1, ReadFormula(block), searchText, vbTextCompare) > 0 Then matches.Add block
    ElseIf block.CountLarge > MAX_BLOCK_CELLS Or HidesFormulas(block) Then
        For Each half In BisectRange(block)
            CollectFormulaCells half, searchText, matches
        Next half
    Else
        formulas = block.Formula
        For rowIndex = 1 To UBound(formulas, 1)
            For columnIndex = 1 To UBound(formulas, 2)
                If Left(formulas(rowIndex, columnIndex), 1) = "=" Then
                    If InStr(1, formulas(rowIndex, columnIndex), searchText, vbTextCompare) > 0 Then
                        If block.Cells(rowIndex, columnIndex).HasFormula Then matches.Add block.Cells(rowIndex, columnIndex)
                    End If
                End If
            Next columnIndex
        Next rowIndex
    End If
End Sub

' The top and bottom halves of block, or the left and right halves of a single row.
Public Function BisectRange(ByVal block As Range) As Collection
    Dim halves As New Collection, rowCount As Long, columnCount As Long
    rowCount = block.Rows.Count
    columnCount = block.Columns.Count
    If rowCount > 1 Then
        halves.Add block.Resize(rowCount \ 2, columnCount)
        halves.Add block.Cells(rowCount \ 2 + 1, 1).Resize(rowCount - rowCount \ 2, columnCount)
    Else
        halves.Add block.Resize(1, columnCount \ 2)
        halves.Add block.Cells(1, columnCount \ 2 + 1).Resize(1, columnCount - columnCount \ 2)
    End If
    Set BisectRange = halves
End Function

Public Function ContainsFormulas(ByVal block As Range) As Boolean
    ContainsFormulas = IsTrueForAnyCell(block.HasFormula)
End Function

Public Function HidesFormulas(ByVal block As Range) As Boolean
    If block.Worksheet.ProtectContents Then HidesFormulas = IsTrueForAnyCell(block.FormulaHidden)
End Function

' A range's property is Null where its cells differ.
Private Function IsTrueForAnyCell(ByVal propertyValue As Variant) As Boolean
    If IsNull(propertyValue) Then IsTrueForAnyCell = True Else IsTrueForAnyCell = propertyValue
End Function

' Returns "" for a hidden formula, whose Formula property may raise an error.
Public Function ReadFormula(ByVal cell As Range) As String
    If Not HidesFormulas(cell) Then ReadFormula = cell.Formula
End Function

' The cell whose value cell displays: itself, unless its formula is only a reference, such as =Formulas!$C$7.
Public Function FollowReferences(ByVal cell As Range) As Range
    Dim depth As Long, formula As String, separatorIndex As Long, sheetName As String, cellAddress As String
    Set FollowReferences = cell
    On Error GoTo unresolved
    For depth = 1 To MAX_REFERENCE_DEPTH
        If Not cell.HasFormula Then Exit Function
        formula = Mid(ReadFormula(cell), 2)
        separatorIndex = InStrRev(formula, "!")
        cellAddress = Mid(formula, separatorIndex + 1)
        If cellAddress Like "*[!$A-Z0-9]*" Or Not cellAddress Like "*[A-Z]*#" Then Exit Function
        sheetName = cell.Worksheet.Name
        If separatorIndex > 0 Then sheetName = Left(formula, separatorIndex - 1)
        If Left(sheetName, 1) = "'" Then sheetName = Replace(Mid(sheetName, 2, Len(sheetName) - 2), "''", "'")
        Set cell = cell.Worksheet.Parent.Worksheets(sheetName).Range(cellAddress).Cells(1, 1)
        Set FollowReferences = cell
    Next depth
unresolved:
End Function

Public Function CallsAddIn(ByVal formula As String) As Boolean
    CallsAddIn = CallsAny(formula, GetFunctionNames())
End Function

Public Function ReturnsModel(ByVal formula As String) As Boolean
    ReturnsModel = CallsAny(formula, GetModelFunctionNames())
End Function

' functionNames is delimited by spaces.
Private Function CallsAny(ByVal formula As String, ByVal functionNames As String) As Boolean
    Dim segments As Variant, index As Long, calledName As String
    segments = Split(StripStringLiterals(formula), "CML_")
    For index = 1 To UBound(segments)
        calledName = " CML_" & Left(segments(index), InStr(segments(index), "("))
        If Not Right(segments(index - 1), 1) Like "[A-Z0-9_]" And Right(calledName, 1) = "(" Then
            If InStr(functionNames, Replace(calledName, "(", " ")) > 0 Then CallsAny = True
        End If
    Next index
End Function

' Returns formula in upper case, without its string literals.
Public Function StripStringLiterals(ByVal formula As String) As String
    Dim segments As Variant, index As Long, code As String
    segments = Split(UCase(formula), """")
    For index = 0 To UBound(segments) Step 2
        code = code & segments(index) & " "
    Next index
    StripStringLiterals = code
End Function

' Returns the range that holds the formula of cell: the whole of a Ctrl+Shift+Enter array, or the first cell of a spill.
Public Function GetFormulaAnchor(ByVal cell As Object) As Range
    Set cell = cell.Cells(1, 1)
    Set GetFormulaAnchor = cell
    If IsSpilled(cell) Then
        Set GetFormulaAnchor = cell.SpillParent
    ElseIf cell.HasArray Then
        Set GetFormulaAnchor = cell.CurrentArray
    End If
End Function

' Every cell that the formula fills.
Public Function GetResultCells(ByVal cell As Object) As Range
    If IsSpilled(cell) Then Set GetResultCells = cell.SpillParent.SpillingToRange Else Set GetResultCells = GetFormulaAnchor(cell)
End Function

Private Function IsSpilled(ByVal cell As Object) As Boolean
    If HasDynamicArrays(cell) Then IsSpilled = cell.HasSpill
End Function

Public Function HasDynamicArrays(ByVal cell As Object) As Boolean
    On Error GoTo olderExcel
    HasDynamicArrays = (VarType(cell.Cells(1, 1).Formula2) = vbString)
olderExcel:
End Function

' Assigned as it is, text such as =1+1 or 3-4 would become a formula or a date.
Public Function EscapeText(ByVal content As Variant) As Variant
    If VarType(content) = vbString Then EscapeText = "'" & content Else EscapeText = content
End Function
