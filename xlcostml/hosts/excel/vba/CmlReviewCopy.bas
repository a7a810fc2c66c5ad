Attribute VB_Name = "CmlReviewCopy"
' Saves a copy that needs no add-in: what the CML_ formulas show becomes values, and other formulas stay.
Option Explicit
Option Private Module

Public Sub SaveReviewCopy(ByVal book As Workbook)
    Dim extension As String, blocks As Collection, target As Variant, temporaryPath As String
    extension = GetFileExtension(book)
    Application.StatusBar = APP_TITLE & ": making a copy for reviewers... Press Esc to cancel."
    Set blocks = FindBlocksToFreeze(book)
    target = Application.GetSaveAsFilename(Replace(book.Name, extension, "", 1, -1, vbTextCompare) & " for review" & extension, _
        "Excel workbook (*" & extension & "),*" & extension, 1, "Save a copy for reviewers")
    If VarType(target) <> vbString Then Exit Sub
    If LCase(target) = LCase(book.FullName) Then RaiseError "That is the workbook itself. Choose another name for the copy."
    temporaryPath = GetTemporaryPath(extension)
    book.SaveCopyAs temporaryPath
    SaveFrozenCopy book, blocks, temporaryPath, target
    MsgBox "Saved " & target & vbLf & vbLf & "It needs no add-in. Your own workbook is unchanged.", vbInformation, APP_TITLE
End Sub

Private Function GetFileExtension(ByVal book As Workbook) As String
    Select Case book.FileFormat
        Case xlOpenXMLWorkbook: GetFileExtension = ".xlsx"
        Case xlOpenXMLWorkbookMacroEnabled: GetFileExtension = ".xlsm"
        Case xlExcel12: GetFileExtension = ".xlsb"
        Case xlExcel8: GetFileExtension = ".xls"
        Case Else: RaiseError "Save this file as an Excel workbook (.xlsx) first."
    End Select
End Function

Private Function FindBlocksToFreeze(ByVal book As Workbook) As Collection
    Dim matches As New Collection, sheet As Worksheet, cell As Variant, addInNames As Collection
    Set addInNames = FindAddInNames(book, True)
    For Each sheet In book.Worksheets
        For Each cell In FindFormulaCells(sheet, "")
            If HidesFormulas(cell) Then RaiseError "The sheet " & sheet.Name & " is protected and hides its formulas. Unprotect it first."
            If CallsAddIn(cell.Formula) Or UsesAnyName(cell.Formula, addInNames) Or ReadsSpill(cell.Formula) Then
                If sheet.ProtectContents Then RaiseError "The sheet " & sheet.Name & " is protected. Unprotect it first."
                ' Values written to a range land wrongly where a filter hides some of its rows.
                If sheet.FilterMode And GetResultCells(cell).Rows.Count > 1 Then RaiseError "The sheet " & sheet.Name & " is filtered. Clear its filter first."
                If cell.Address = GetFormulaAnchor(cell).Cells(1, 1).Address Then matches.Add GetResultCells(cell)
            End If
        Next cell
    Next sheet
    Set FindBlocksToFreeze = matches
End Function

' With events off, neither the copy's own macros nor our repair run when it opens.
Private Sub SaveFrozenCopy(ByVal book As Workbook, ByVal blocks As Collection, ByVal temporaryPath As String, ByVal target As String)
    Dim copyBook As Workbook, hadEvents As Boolean, errorNumber As Long, reason As String
    hadEvents = Application.EnableEvents
    On Error GoTo failed
    Application.EnableEvents = False
    Set copyBook = Application.Workbooks.Open(temporaryPath, 0)
    FreezeFormulas book, blocks, copyBook
    copyBook.SaveAs target, book.FileFormat
finished:
    On Error Resume Next
    If Not copyBook Is Nothing Then copyBook.Close False
    Application.EnableEvents = hadEvents
    On Error GoTo 0
    If errorNumber <> 0 Then Err.Raise errorNumber, APP_TITLE, "The copy was not saved. " & reason
    Exit Sub
failed:
    errorNumber = Err.Number
    reason = Err.Description
    Resume finished
End Sub

' Values come from the user's workbook, so nothing depends on how the copy recalculates meanwhile.
Private Sub FreezeFormulas(ByVal book As Workbook, ByVal blocks As Collection, ByVal copyBook As Workbook)
    Dim block As Variant, copyBlock As Range, definedName As Name, item As Variant
    For Each definedName In book.Names
        If ReadsSpill(definedName.RefersTo) And Not GetNamedRange(definedName) Is Nothing Then
            copyBook.Names(definedName.Name).RefersTo = "=" & FormatSheetPrefix(GetNamedRange(definedName).Worksheet) & GetNamedRange(definedName).Address
        End If
    Next definedName
    For Each block In blocks
        Set copyBlock = copyBook.Worksheets(block.Worksheet.Name).Range(block.Address)
        If copyBlock.Cells(1, 1).HasArray Then copyBlock.ClearContents
        copyBlock.Value2 = EscapeAllText(block.Value2)
    Next block
    For Each item In FindAddInNames(book, True)
        copyBook.Names(item).Delete
    Next item
    For Each item In FindAddInLinks(copyBook)
        copyBook.BreakLink item, xlLinkTypeExcelLinks
    Next item
End Sub

Private Function EscapeAllText(ByVal contents As Variant) As Variant
    Dim rowIndex As Long, columnIndex As Long
    If IsArray(contents) Then
        For rowIndex = 1 To UBound(contents, 1)
            For columnIndex = 1 To UBound(contents, 2)
                contents(rowIndex, columnIndex) = EscapeText(contents(rowIndex, columnIndex))
            Next columnIndex
        Next rowIndex
    End If
    EscapeAllText = EscapeText(contents)
End Function
