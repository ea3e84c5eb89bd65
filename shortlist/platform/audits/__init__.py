"""Random checks, the audits that they make up, and what those certify."""
