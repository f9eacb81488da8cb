"""What may be shown to someone who must not see any one patient."""

# A summary of fewer patients than this comes close to giving their values away. Five is the
# usual smallest cell in published health statistics.
LEAST_POOLED = 5
