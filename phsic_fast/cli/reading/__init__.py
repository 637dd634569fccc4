"""From a file to the columns that a command works on.

`source.load` is the way in. `formats` opens each kind of file, `text` finds and parses the table in
delimited text, and `values` gives each column its type. A guess rests on a whole column or file;
where two readings survive, the error names the option that settles it.
"""
