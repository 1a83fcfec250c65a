# The shop's bot, over HTTP. Start it with: python service.py
defaults: [http]
url: http://127.0.0.1:8765/chat
body: {query: "{{ question }}"}
answer: reply.text
passages: "sources[].{document: file, text: snippet}"
