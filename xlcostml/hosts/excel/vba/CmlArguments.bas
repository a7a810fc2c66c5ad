Attribute VB_Name = "CmlArguments"
' Packs a formula's arguments for the engine, which unpacks them in marshalling.py.
' This runs inside formulas, where CurrentArray, CurrentRegion and SpecialCells do not work.
Option Explicit
Option Private Module

Private Const MAX_DATE_SEARCH_ROWS As Long = 30
#If Win64 Then
Private Const MAX_RANGE_CELLS As Long = MAX_CELLS
#Else
' A call holds about four copies of a range, at 16 bytes a cell, in 2 GB of fragmented address space.
Private Const MAX_RANGE_CELLS As Long = 2500000
#End If

Public Function PackArgument(Optional ByRef argument As Variant) As Variant
    If IsMissing(argument) Then
        PackArgument = Array("value", Empty)
    ElseIf TypeName(argument) = "Range" Then
        PackArgument = PackRange(argument)
    Else
        PackArgument = Array("value", argument)
    End If
End Function

' For an argument that names cells. The engine takes their address, unless they hold addresses themselves.
Public Function PackAddresses(Optional ByRef argument As Variant) As Variant
    Dim area As Range, prefix As String, addresses As String
    If TypeName(argument) <> "Range" Then
        PackAddresses = PackArgument(argument)
        Exit Function
    End If
    If GetSheetKey(argument) <> GetSheetKey(GetCallingCell()) Then prefix = FormatSheetPrefix(argument.Worksheet)
    For Each area In argument.Areas
        addresses = addresses & "," & prefix & area.Address(False, False)
    Next area
    PackAddresses = Array("addresses", Mid(addresses, 2), PackRange(argument.Areas(1)))
End Function

' Nothing when a macro calls the function.
Public Function GetCallingCell() As Range
    If TypeName(Application.Caller) = "Range" Then Set GetCallingCell = Application.Caller
End Function

Public Function GetCellAddress(ByVal block As Range) As Variant
    If Not block Is Nothing Then GetCellAddress = Array(GetSheetKey(block), block.Row, block.Column)
End Function

Public Function FormatSheetPrefix(ByVal sheet As Worksheet) As String
    FormatSheetPrefix = "'" & Replace(sheet.Name, "'", "''") & "'!"
End Function

Public Function GetSheetKey(ByVal block As Range) As String
    If Not block Is Nothing Then GetSheetKey = "[" & block.Worksheet.Parent.Name & "]" & block.Worksheet.Name
End Function

Private Function PackRange(ByVal block As Range) As Variant
    Dim contents As Variant, origin As Variant, fullRange As Range, sourceCell As Range
    If block.Areas.Count > 1 Then
        PackRange = Array("areas")
        Exit Function
    End If
    Set fullRange = block
    Set block = TrimToUsedRange(fullRange)
    If block.CountLarge > MAX_RANGE_CELLS Then
        PackRange = Array("oversize", CDbl(block.CountLarge), CDbl(MAX_RANGE_CELLS))
        Exit Function
    End If
    On Error GoTo failed
    ' Value would cut a Currency cell to four decimals.
    contents = block.Value2
    If HasUncalculatedCells(block, contents) Then
        PackRange = Array("uncalculated")
        Exit Function
    End If
    origin = GetCellAddress(block)
    If IsArray(contents) Then
        RestoreDates block, contents
    ElseIf IsError(contents) Then
        Set sourceCell = FollowReferences(block)
        ' For another formula, the reason that the engine recorded belongs to the cell's previous one.
        If HasOtherFormula(sourceCell) Then origin = Empty Else origin = GetCellAddress(sourceCell)
    End If
    PackRange = Array("range", contents, origin, block.Rows.Count < fullRange.Rows.Count, block.Columns.Count < fullRange.Columns.Count)
    Exit Function
failed:
    If Err.Number <> OUT_OF_MEMORY Then Err.Raise Err.Number, Err.Source, Err.Description
    PackRange = Array("memory")
End Function

' Excel may call a function before its precedents are calculated. Those read as Empty, which no formula's
' result does, and Excel calls the function again afterwards.
Private Function HasUncalculatedCells(ByVal block As Range, ByRef contents As Variant) As Boolean
    Dim formulas As Variant, rowIndex As Long, columnIndex As Long
    If GetCallingCell() Is Nothing Then Exit Function
    If Not ContainsFormulas(block) Then Exit Function
    If Not IsArray(contents) Then
        HasUncalculatedCells = IsEmpty(contents)
        Exit Function
    End If
    If HidesFormulas(block) Then Exit Function
    For columnIndex = 1 To UBound(contents, 2)
        For rowIndex = 1 To UBound(contents, 1)
            If IsEmpty(contents(rowIndex, columnIndex)) Then
                If IsEmpty(formulas) Then formulas = block.Formula
                HasUncalculatedCells = (Len(formulas(rowIndex, columnIndex)) > 0)
                If HasUncalculatedCells Then Exit Function
            End If
        Next rowIndex
    Next columnIndex
End Function

Private Function HasOtherFormula(ByVal cell As Range) As Boolean
    On Error GoTo isHidden
    If cell.HasFormula Then HasOtherFormula = Not CallsAddIn(cell.Formula)
isHidden:
End Function

' A reference that runs to the edge of the sheet, as A:D and 1:5 do, ends where the sheet's contents end.
Public Function TrimToUsedRange(ByVal block As Range) As Range
    Dim sheet As Worksheet, rowCount As Long, columnCount As Long
    Set sheet = block.Worksheet
    rowCount = block.Rows.Count
    columnCount = block.Columns.Count
    If block.Row + rowCount > sheet.Rows.Count Then rowCount = sheet.UsedRange.Row + sheet.UsedRange.Rows.Count - block.Row
    If block.Column + columnCount > sheet.Columns.Count Then columnCount = sheet.UsedRange.Column + sheet.UsedRange.Columns.Count - block.Column
    If rowCount < 1 Then rowCount = 1
    If columnCount < 1 Then columnCount = 1
    Set TrimToUsedRange = block.Resize(rowCount, columnCount)
End Function

' Value2 makes a date a plain number, which a power equation would take for a size. The number itself
' is kept, so that it agrees with cases and native formulas in the 1904 date system too.
Private Sub RestoreDates(ByVal block As Range, ByRef contents As Variant)
    Dim columnIndex As Long, rowIndex As Long, typedValues As Variant
    If UBound(contents, 1) = 1 Then Exit Sub
    ' Value overflows on a number too large for its date or currency format.
    On Error GoTo unreadable
    For columnIndex = 1 To UBound(contents, 2)
        If HasDates(block, contents, columnIndex) Then
            typedValues = block.Columns(columnIndex).Value
            For rowIndex = 1 To UBound(contents, 1)
                If VarType(typedValues(rowIndex, 1)) = vbDate Then contents(rowIndex, columnIndex) = CDate(contents(rowIndex, columnIndex))
            Next rowIndex
        End If
nextColumn:
    Next columnIndex
    Exit Sub
unreadable:
    Resume nextColumn
End Sub

Private Function HasDates(ByVal block As Range, ByRef contents As Variant, ByVal columnIndex As Long) As Boolean
    Dim rowIndex As Long
    rowIndex = UBound(contents, 1)
    If rowIndex > MAX_DATE_SEARCH_ROWS Then rowIndex = MAX_DATE_SEARCH_ROWS
    Do While rowIndex > 1 And VarType(contents(rowIndex, columnIndex)) <> vbDouble
        rowIndex = rowIndex - 1
    Loop
    HasDates = (VarType(block.Cells(rowIndex, columnIndex).Value) = vbDate)
End Function
