Attribute VB_Name = "CmlNames"
' Finds the defined names that depend on the add-in or on a spill, and the formulas that use them.
Option Explicit
Option Private Module

' The names that call a CML_ function and, if includesSpills, those that compute a value from a spill.
' Repeats until it finds no more, since one name may be defined by another.
Public Function FindAddInNames(ByVal book As Workbook, ByVal includesSpills As Boolean) As Collection
    Dim matches As New Collection, previousMatches As Collection, definedName As Name
    Do
        Set previousMatches = matches
        Set matches = New Collection
        For Each definedName In book.Names
            If CallsAddIn(definedName.RefersTo) Or UsesAnyName(definedName.RefersTo, previousMatches) Then
                matches.Add definedName.Name
            ElseIf includesSpills And ReadsSpill(definedName.RefersTo) Then
                If GetNamedRange(definedName) Is Nothing Then matches.Add definedName.Name
            End If
        Next definedName
    Loop While matches.Count > previousMatches.Count
    Set FindAddInNames = matches
End Function

Public Function UsesAnyName(ByVal formula As String, ByVal fullNames As Collection) As Boolean
    Dim fullName As Variant, shortName As String
    For Each fullName In fullNames
        shortName = UCase(Mid(fullName, InStrRev(fullName, "!") + 1))
        If StripStringLiterals(formula) Like "*[!A-Z0-9_.]" & shortName & "[!A-Z0-9_.]*" Then UsesAnyName = True
    Next fullName
End Function

' A reference such as D2# turns into #REF! once D2 holds a value. Range.Formula may spell it ANCHORARRAY(D2).
Public Function ReadsSpill(ByVal formula As String) As Boolean
    ReadsSpill = StripStringLiterals(formula) Like "*[A-Z0-9_)][#]*" Or InStr(formula, "ANCHORARRAY(") > 0
End Function

Public Function GetNamedRange(ByVal definedName As Name) As Range
    On Error Resume Next
    Set GetNamedRange = definedName.RefersToRange
End Function
