"""Owns zuno.json and the model catalog, and turns a model's name into a route.

    schema, layers          text to a validated `Config`
    known, catalog          what is known of providers that the config does not describe
    provider, surfaces,     one provider's models as routes
    bedrock, checks
    resolver, state         all providers together, now and a little earlier
    listing, masks          what people may see
    editor, guard, rewrite  the one writer of the global file

Auth chooses the credential, and the worker knows each transport's own endpoint.
"""
