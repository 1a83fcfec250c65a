# The shop's bot, as a Python function.
defaults: [function]
function: bot:answer
