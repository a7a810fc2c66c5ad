Attribute VB_Name = "CmlJobs"
' Waits for long work in the engine, and shows its result as a new workbook or a new sheet.
Option Explicit
Option Private Module

' The columns of the engine's list of instructions. Its first row holds the sheet's name.
Private Const INSTRUCTION As Long = 1
Private Const TOP_ROW As Long = 2
Private Const LEFT_COLUMN As Long = 3
Private Const ROW_COUNT As Long = 4
Private Const COLUMN_COUNT As Long = 5
Private Const CONTENT As Long = 6

Private hasActiveJob As Boolean

' Esc raises USER_INTERRUPT here, and the command's handler then calls EndJob.
Public Sub AwaitJob(ByRef request As Variant)
    Dim status As String
    hasActiveJob = True
    status = SendRequest(request)
    Do While status <> ""
        Application.StatusBar = APP_TITLE & ": " & status & " Press Esc to cancel."
        DoEvents
        Application.EnableCancelKey = xlErrorHandler
        status = SendRequest(Array("wait"))
    Loop
End Sub

' Cancels the job if it still runs, and deletes its temporary file.
Public Sub EndJob()
    If Not hasActiveJob Then Exit Sub
    hasActiveJob = False
    SendRequest Array("end")
End Sub

' A path in a private directory that lasts until EndJob.
Public Function GetTemporaryPath(ByVal extension As String) As String
    hasActiveJob = True
    GetTemporaryPath = SendRequest(Array("scratch")) & extension
End Function

' Used as a template, the file gives a new, unsaved workbook, and can be deleted at once.
Public Function OpenResultWorkbook() As Workbook
    Set OpenResultWorkbook = Application.Workbooks.Add(SendRequest(Array("workbook")))
End Function

Public Sub WriteLiveSheet(ByVal sheet As Worksheet)
    Dim blocks As Variant, index As Long, block As Range
    blocks = SendRequest(Array("sheet"))
    sheet.Name = MakeUniqueSheetName(sheet.Parent, blocks(1, CONTENT))
    For index = 2 To UBound(blocks, 1)
        Set block = sheet.Cells(blocks(index, TOP_ROW), blocks(index, LEFT_COLUMN)).Resize(blocks(index, ROW_COUNT), blocks(index, COLUMN_COUNT))
        Select Case blocks(index, INSTRUCTION)
            Case "value": block.Value2 = EscapeText(blocks(index, CONTENT))
            Case "formula": EnterFormula block, blocks(index, CONTENT)
            Case "style": ApplyStyle block, blocks(index, CONTENT)
            Case "format": block.NumberFormat = blocks(index, CONTENT)
            Case "width": block.ColumnWidth = blocks(index, CONTENT)
        End Select
    Next index
End Sub

' Both properties take English names and commas, whatever the user's language.
Private Sub EnterFormula(ByVal block As Object, ByVal formula As String)
    If HasDynamicArrays(block) Then block.Cells(1, 1).Formula2 = formula Else block.FormulaArray = formula
End Sub

Private Sub ApplyStyle(ByVal block As Range, ByVal styleName As String)
    block.HorizontalAlignment = IIf(styleName = "numbers", xlRight, xlLeft)
    Select Case styleName
        Case "title"
            block.Font.Bold = True
            block.Font.Size = 14
        Case "label"
            block.Font.Bold = True
        Case "input"
            block.Font.Color = RGB(0, 0, 255)
            block.Interior.Color = RGB(255, 249, 219)
        Case "table"
            block.WrapText = True
            block.VerticalAlignment = xlTop
            block.Rows(1).Font.Bold = True
            block.Rows(1).Interior.Color = RGB(232, 240, 250)
        Case "list"
            block.WrapText = True
            block.VerticalAlignment = xlTop
    End Select
End Sub

Private Function MakeUniqueSheetName(ByVal book As Workbook, ByVal baseName As String) As String
    Dim existingNames As String, sheet As Object, suffix As Long, candidate As String
    For Each sheet In book.Sheets
        existingNames = existingNames & "/" & sheet.Name & "/"
    Next sheet
    candidate = baseName
    suffix = 1
    Do While InStr(1, existingNames, "/" & candidate & "/", vbTextCompare) > 0
        suffix = suffix + 1
        candidate = baseName & " " & suffix
    Loop
    MakeUniqueSheetName = candidate
End Function
