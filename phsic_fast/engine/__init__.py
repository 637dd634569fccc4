"""From variables to their summaries and cross terms.

A is a variable's centred Gram matrix and A₀ its trace-free part; B and B₀ are its partner's. Every
measure and p-value follows from each variable's *summary* and from the *cross term* <A₀, B₀>.

Several *routes* give that term exactly. Each says what it would cost, from the one table in
`costs`, and `planner` takes the cheapest. Its callers ask in one of three ways:

- *alone*: pairs that share no variable, such as a single test, are summarised as they are crossed;
- *shared*: the variables of two `Batch`es, summarised once, meet in a tile or in a list of pairs;
- *permuted*: one pair is crossed again under many orders of its rows.
"""
