"""Why a run came out as it did: what the server was doing meanwhile."""
