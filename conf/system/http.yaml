# Your own service. Extend it in conf/system/NAME.yaml with a url, a body and where the answer is.
_target_: evalkit.systems.Http
url: ???
