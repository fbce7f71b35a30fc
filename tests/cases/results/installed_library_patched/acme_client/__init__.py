from acme_client.api import endpoint as endpoint
