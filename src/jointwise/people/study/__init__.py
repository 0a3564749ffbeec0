"""`jointwise batch`: many trials of many subjects, each analysed once."""
