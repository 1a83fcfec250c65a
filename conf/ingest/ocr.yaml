# The text layer, and OCR of scanned pages and embedded pictures.
name: ocr
ocr: true
