# The text layer, OCR, and a description of each picture by vision_model.
name: vision
ocr: true
vision: true
