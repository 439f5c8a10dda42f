"""The commands that read a result's messages.zip: `expand`, `explain` and `verify`.

They belong to the plugin `messages`. `calls` and `differences` hold what `explain` and `verify` share.
"""
