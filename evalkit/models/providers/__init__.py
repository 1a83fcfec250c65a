"""An adapter for each protocol. Each extends `models.chat.ChatModel` with its wire format."""
