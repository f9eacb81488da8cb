"""Is there more here than one smooth population?"""
