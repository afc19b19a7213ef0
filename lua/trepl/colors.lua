---The escape codes of the terminal's colours, by name.
return require('sys').COLORS
