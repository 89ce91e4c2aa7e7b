# `lit build/test` starts from this file, which says where the tools are.
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
