"""Each figure is built once, as Plotly JSON, for the page, the notebook and the report."""
