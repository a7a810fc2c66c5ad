Attribute VB_Name = "CmlSharing"
' Connects a workbook that was made elsewhere to this copy of the add-in.
Option Explicit
Option Private Module

Private Const DEFAULT_FILE_NAME As String = "xlcostml.xlam"

' Esc is disabled meanwhile: its break dialog could end this procedure with events off in every workbook.
' CallFunction enables it again for the duration of each formula.
Public Sub ConnectWorkbook(ByVal book As Workbook)
    Dim hadEvents As Boolean, cancelKey As Long, isConnected As Boolean
    cancelKey = SwapCancelKey(xlDisabled)
    hadEvents = Application.EnableEvents
    On Error Resume Next
    isConnected = True
    If Not book.IsAddin Then isConnected = TryConnectFormulas(book)
    Application.EnableEvents = hadEvents
    SwapCancelKey cancelKey
    If Not isConnected And Application.DisplayAlerts Then
        MsgBox "Some CML_ formulas in " & book.Name & " could not be connected to the add-in. Unprotect their " & _
            "sheets, then select one that shows #NAME? and choose Explain error.", vbExclamation, APP_TITLE
    End If
End Sub

' A workbook with no CML_ formula and no link to the add-in is only read.
Private Function TryConnectFormulas(ByVal book As Workbook) As Boolean
    Dim links As Collection, formulas As Collection, wasSaved As Boolean
    TryConnectFormulas = True
    Set links = FindAddInLinks(book)
    Set formulas = FindAddInCells(book)
    If links.Count + formulas.Count = 0 Then Exit Function

    wasSaved = book.Saved
    On Error Resume Next
    ' The workbook's own macros should not take this for the user's editing. ConnectWorkbook restores it.
    Application.EnableEvents = False
    TryConnectFormulas = TryRelinkAddIn(book, links)
    ' Model cells go first, since the others read them. Without a link, no formula is bound yet.
    If Not TryBindFormulas(formulas, True, links.Count = 0) Then TryConnectFormulas = False
    RecalculateModels book
    If Not TryBindFormulas(formulas, False, links.Count = 0) Then TryConnectFormulas = False
    ProcessPendingCells
    book.Saved = wasSaved
End Function

' Excel saves each call with a link to the add-in's path on the PC that saved it.
Public Function FindAddInLinks(ByVal book As Workbook) As Collection
    Dim matches As New Collection, sources As Variant, link As Variant, fileName As String
    sources = book.LinkSources(xlExcelLinks)
    If IsArray(sources) Then
        For Each link In sources
            fileName = LCase(Mid(link, InStrRev(Replace(link, "/", "\"), "\") + 1))
            If fileName = DEFAULT_FILE_NAME Or fileName = LCase(ThisWorkbook.Name) Then matches.Add link
        Next link
    End If
    Set FindAddInLinks = matches
End Function

Private Function TryRelinkAddIn(ByVal book As Workbook, ByVal links As Collection) As Boolean
    Dim link As Variant
    On Error GoTo locked
    For Each link In links
        If LCase(link) <> LCase(ThisWorkbook.FullName) Then book.ChangeLink link, ThisWorkbook.FullName, xlLinkTypeExcelLinks
    Next link
    TryRelinkAddIn = True
locked:
End Function

Private Function TryBindFormulas(ByVal formulas As Collection, ByVal bindsModels As Boolean, ByVal areAllBare As Boolean) As Boolean
    Dim cell As Variant
    TryBindFormulas = True
    For Each cell In formulas
        If ReturnsModel(cell.Formula) = bindsModels And (areAllBare Or ShowsNameError(cell)) Then
            If Not TryReenterFormula(cell) Then TryBindFormulas = False
        End If
    Next cell
End Function

Public Function ShowsNameError(ByVal cell As Range) As Boolean
    If IsError(cell.Value2) Then ShowsNameError = (CStr(cell.Value2) = CStr(CVErr(xlErrName)))
End Function

' Entering a formula binds it. Formula would put an @ before a function that should spill.
Private Function TryReenterFormula(ByVal cell As Object) As Boolean
    On Error GoTo locked
    If cell.HasArray Then
        If cell.Address = cell.CurrentArray.Cells(1, 1).Address Then cell.CurrentArray.FormulaArray = cell.FormulaArray
    ElseIf HasDynamicArrays(cell) Then
        cell.Formula2 = cell.Formula2
    Else
        cell.Formula = cell.Formula
    End If
    TryReenterFormula = True
locked:
End Function
