def test_pages(viewer):
    for p in ["/", "/try", "/sign-in", "/static/console.css"]:
        assert viewer.get(p).status_code == 200
    assert viewer.get("/nope").status_code == 404
    assert viewer.post("/sign-in", data={"name": "a" * 2**21}).status_code == 413
    assert viewer.post("/sign-in", data={"name": "a"}).status_code == 401
    assert viewer.post("/sign-out").url.path == "/sign-in"
