"""The roll-up report for the ribbon, Calc and the command line. It needs no add-in."""
