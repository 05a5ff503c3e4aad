"""The vault's tables."""

from sqlalchemy import BigInteger, Column, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()

# One row, which every write locks. That orders writes, rotations and changes to the key file.
state = Table(
    "state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("key_id", Text),
)

records = Table(
    "records",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("provider", Text, primary_key=True),
    Column("version", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("updated_ms", BigInteger, nullable=False),
    Column("key_id", Text, nullable=False),
    Column("wrapped_key", LargeBinary, nullable=False),
    Column("ciphertext", LargeBinary, nullable=False),
    Column("lease", Text),
    Column("lease_ends_ms", BigInteger, nullable=False),
)
