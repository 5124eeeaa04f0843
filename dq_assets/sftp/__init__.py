"""Reading from an SFTP server. Only `address` can be imported without the extra `sftp`."""
