# Long PDFs with tables, charts and scans.
name: multimodal_doc
benchmarks: [mmlongbench]
