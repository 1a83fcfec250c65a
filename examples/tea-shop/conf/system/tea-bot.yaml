# The tea shop's service.
defaults: [http]
url: http://127.0.0.1:8765/chat
body: {query: "{{ question }}", session: "{{ conversation }}"}
answer: reply.text
passages: "sources[].{document: doc_id, text: snippet}"
fields: {decision: decision}
