# Your service. Use it with: evalkit +experiment=my-eval system=my-bot
defaults: [http]

url: http://127.0.0.1:8000/chat
# Secrets come from the environment or .env, and are never saved.
# headers: {Authorization: "Bearer {{ env.BOT_TOKEN }}"}
body: {query: "{{ question }}", session: "{{ conversation }}"}

# Where things are in its response, as JMESPath. A path that matches nothing shows you the response's shape.
answer: reply.text
# passages: "sources[].{document: doc_id, text: snippet, page: page}"
# fields: {decision: decision}
