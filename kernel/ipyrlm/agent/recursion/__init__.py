"""The harness's side of `llm_query` and `sub_RLM`: plain calls and child agents, in batches."""
