Attribute VB_Name = "CmlSelection"
' The table that a command works on, and the user's confirmation of its columns and other inputs.
Option Explicit
Option Private Module

' The cells of the engine's proposal.
Private Const IS_READY As Long = 1
Private Const DESCRIPTION As Long = 2
Private Const NUMBERED_COLUMNS As Long = 3
Private Const DEFAULT_COST As Long = 4
Private Const DEFAULT_DRIVERS As Long = 5
' The columns of the engine's list of prompts.
Private Const PROMPT_LABEL As Long = 2
Private Const ACCEPTS_RANGE As Long = 3
Private Const IS_PREREQUISITE As Long = 4
Private Const NO_ANSWER As String = "none"

' In Protected View there is no active workbook either.
Public Function GetEditableWorkbook() As Workbook
    If Application.ActiveWorkbook Is Nothing Then RaiseError "Open a workbook first. If it is in Protected View, choose Enable Editing."
    Set GetEditableWorkbook = Application.ActiveWorkbook
End Function

Public Function GetSelectedCells() As Range
    If TypeName(GetEditableWorkbook().ActiveSheet) <> "Worksheet" Or TypeName(Application.Selection) <> "Range" Then RaiseError "Select a cell first."
    Set GetSelectedCells = Application.Selection
End Function

' A single selected cell expands to its table.
Public Function GetSelectedTable() As Range
    Dim block As Range
    Set block = GetSelectedCells()
    If block.Address <> block.Cells(1, 1).MergeArea.Address Then
        Set GetSelectedTable = block
    ElseIf Not block.ListObject Is Nothing Then
        Set GetSelectedTable = block.ListObject.Range
    ElseIf block.Worksheet.ProtectContents Then
        RaiseError "On a protected sheet Excel cannot find the table around a cell. Select the whole table."
    Else
        Set GetSelectedTable = block.CurrentRegion
    End If
    If GetSelectedTable.CountLarge = 1 Then RaiseError "Select a cell inside your table, or the whole table."
End Function

' The table, its address, the cost, the drivers, its formatting and the other answers. Empty if the user cancels.
Public Function ConfirmSelection(ByVal table As Range, ByVal action As String, ByVal choice As String) As Variant
    Dim selectionRequest As Variant, proposal As Variant, answer As Long, previousAnswers(1 To 9) As String
    Application.StatusBar = APP_TITLE & ": reading the table..."
    selectionRequest = Array(PackArgument(table), FormatSheetPrefix(table.Worksheet) & table.Address, "", "", Empty, Empty)
    If selectionRequest(0)(0) = "range" Then selectionRequest(4) = PackFormatting(TrimToUsedRange(table))
    Do
        proposal = SendRequest(Array("propose", action, selectionRequest, choice))
        If proposal(1, IS_READY) Then
            answer = MsgBox(proposal(1, DESCRIPTION) & vbLf & vbLf & "Go ahead? Choose No to change " & DescribeChoices(action) & ".", _
                vbYesNoCancel + vbQuestion, APP_TITLE)
        Else
            answer = MsgBox(proposal(1, DESCRIPTION) & vbLf & vbLf & "Change " & DescribeChoices(action) & " now?", _
                vbOKCancel + vbExclamation, APP_TITLE)
        End If
        If answer = vbYes Then Exit Do
        If answer = vbCancel Then Exit Function
        If proposal(1, NUMBERED_COLUMNS) <> "" Then
            If Not TryEditColumns(selectionRequest, proposal, action, choice) Then Exit Function
        End If
        If Not TryEditInputs(selectionRequest, SendRequest(Array("prompts", action, choice)), proposal(1, NUMBERED_COLUMNS), previousAnswers) Then Exit Function
    Loop
    ConfirmSelection = selectionRequest
End Function

Private Function DescribeChoices(ByVal action As String) As String
    Select Case action
        Case "rollup": DescribeChoices = "the correlation or the budget level"
        Case "check": DescribeChoices = "the cost or the drivers"
        Case Else: DescribeChoices = "the cost, the drivers or the adjustment for inflation"
    End Select
End Function

' Columns are offered by number, since InputBox mangles letters outside the ANSI code page.
Private Function TryEditColumns(ByRef selectionRequest As Variant, ByVal proposal As Variant, ByVal action As String, ByVal choice As String) As Boolean
    Dim cost As String, drivers As String, columnList As String
    columnList = vbLf & vbLf & proposal(1, NUMBERED_COLUMNS)
    cost = InputBox("Which column is the cost? Type its number or its header." & columnList, APP_TITLE, proposal(1, DEFAULT_COST))
    If cost = "" Then Exit Function
    If cost <> proposal(1, DEFAULT_COST) Then
        proposal = SendRequest(Array("propose", action, Array(selectionRequest(0), selectionRequest(1), cost, "", selectionRequest(4), Empty), choice))
    End If
    drivers = InputBox("Which columns are the drivers? Type their numbers or headers, between commas." & columnList, APP_TITLE, proposal(1, DEFAULT_DRIVERS))
    If drivers = "" Then Exit Function
    selectionRequest(2) = cost
    selectionRequest(3) = drivers
    TryEditColumns = True
End Function

' Asks each of prompts, with its previous answer as the default. Returns False if the user cancels.
Private Function TryEditInputs(ByRef selectionRequest As Variant, ByVal prompts As Variant, ByVal columnList As String, ByRef previousAnswers() As String) As Boolean
    Dim answers() As Variant, index As Long, answer As String, question As String
    If IsArray(prompts) Then
        ReDim answers(0 To UBound(prompts, 1) - 1)
        For index = 1 To UBound(prompts, 1)
            question = prompts(index, PROMPT_LABEL)
            If prompts(index, IS_PREREQUISITE) Then question = question & vbLf & vbLf & columnList
            answer = Trim(InputBox(question, APP_TITLE, IIf(previousAnswers(index) = "", NO_ANSWER, previousAnswers(index))))
            If answer = "" Then Exit Function
            previousAnswers(index) = answer
            answers(index - 1) = PackAnswer(answer, prompts(index, ACCEPTS_RANGE))
            If prompts(index, IS_PREREQUISITE) And LCase(answer) = NO_ANSWER Then Exit For
        Next index
        selectionRequest(5) = answers
    End If
    TryEditInputs = True
End Function

' The cells that answer addresses or names, if acceptsRange, or else its text.
Private Function PackAnswer(ByVal answer As String, ByVal acceptsRange As Boolean) As Variant
    Dim block As Range
    If acceptsRange Then
        ' Range raises an error for text that is no reference.
        On Error Resume Next
        Set block = Application.Range(answer)
        On Error GoTo 0
    End If
    If block Is Nothing Then PackAnswer = PackArgument(answer) Else PackAnswer = PackArgument(block)
End Function
