"""Item schemas, the one reader of users' files, selection and shards."""
