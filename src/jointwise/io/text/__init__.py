"""Tables, XML, settings files and the results folder."""
