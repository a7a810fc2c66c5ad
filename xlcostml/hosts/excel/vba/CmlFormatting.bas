Attribute VB_Name = "CmlFormatting"
' Packs the formatting that changes how a command reads a table. marshalling.py unpacks it.
Option Explicit
Option Private Module

' A hidden flag for each row, one for each column, and the number formats.
Public Function PackFormatting(ByVal block As Range) As Variant
    Dim rowFlags() As Variant, columnFlags() As Variant, formats As New Collection, index As Long
    ReDim rowFlags(1 To block.Rows.Count)
    ReDim columnFlags(1 To block.Columns.Count)
    For index = 1 To UBound(rowFlags)
        rowFlags(index) = block.Cells(index, 1).EntireRow.Hidden
    Next index
    For index = 1 To UBound(columnFlags)
        columnFlags(index) = block.Cells(1, index).EntireColumn.Hidden
        CollectNumberFormats block.Cells(1, index).Resize(UBound(rowFlags), 1), block.Row, index - 1, formats
    Next index
    PackFormatting = Array(rowFlags, columnFlags, ConvertToArray(formats))
End Function

' Adds four items for each run of one format in block: its row offset, columnOffset, its row count and its code.
Private Sub CollectNumberFormats(ByVal block As Range, ByVal topRow As Long, ByVal columnOffset As Long, ByVal formats As Collection)
    Dim code As Variant, half As Variant
    code = block.NumberFormat
    If IsNull(code) Then
        For Each half In BisectRange(block)
            CollectNumberFormats half, topRow, columnOffset, formats
        Next half
    Else
        formats.Add block.Row - topRow
        formats.Add columnOffset
        formats.Add block.Rows.Count
        formats.Add code
    End If
End Sub

Private Function ConvertToArray(ByVal items As Collection) As Variant
    Dim values() As Variant, item As Variant, index As Long
    ReDim values(1 To items.Count)
    For Each item In items
        index = index + 1
        values(index) = item
    Next item
    ConvertToArray = values
End Function
