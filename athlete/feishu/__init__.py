"""The Feishu and Lark channel."""
