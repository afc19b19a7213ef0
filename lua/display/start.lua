---`th -ldisplay.start` started Torch7's server, and programs' instructions still say to run it.
print('display needs no server: a program that shows something prints which page to open.')
