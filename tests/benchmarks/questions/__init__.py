"""Model-written questions about logs and tables, with answers computed from the files.

Each line of a set has `kind`, `corpus`, `question`, `answer` and perhaps `tolerance`. A null answer
means that the data cannot tell, so the only right reply is an admitted miss.
"""
