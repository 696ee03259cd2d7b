"""A fleet across machines: who answers, and keeping this one's leases on etcd."""
