# A SurfSense server at SURFSENSE_API_BASE, in either dialect.
_target_: evalkit.systems.SurfSense
