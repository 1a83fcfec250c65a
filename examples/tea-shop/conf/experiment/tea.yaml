# @package _global_
# The tea shop's golden sheet, against its service.
defaults:
  - override /benchmark: table
  - override /system: tea-bot

benchmark:
  name: tea
  path: cau-hoi.csv
  columns: {id: Mã, question: Câu hỏi, documents: Nguồn, conversation: Hội thoại, turn: Lượt}
  write_back: {answer: Kết quả thực tế}
  checks:
    figures: {check: numbers, expected: Số liệu}
    source: {check: includes, actual: "passages[].document", top: 3, expected: Nguồn}
    clarifies: {check: equals, actual: "decision == 'clarify'", expected: Cần hỏi lại}
