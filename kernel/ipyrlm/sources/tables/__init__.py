"""Tables: Parquet, CSV, TSV and JSON files, and DataFrames."""
