"""What changed in a log: over time (`detection`), or between two views (`comparison`).

Templates, fields and numbers are all `attributes` of a `sample` of the records. A `Signal` asks one
question of each record, such as "is its status 502?", so that every kind of change is a change in
how often the answer is yes. `screening` picks the signals worth a close look, and `windows` finds
when each differed. That makes a `Shift`, which `scoring` and `concern` weigh, and which `slicing`
narrows to the records that it is confined to. `stories` merges the shifts that tell of one event,
and `phrasing` puts them in words.
"""
