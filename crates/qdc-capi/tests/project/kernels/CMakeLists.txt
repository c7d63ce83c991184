qdc_add_bundle(from-source SOURCE answer.qd.py TARGETS cpu:native INCLUDE_DIRS ../library
               DEFINES "answer.OFFSET=len('a b') * 100" OPTIONS --fp strict EMBED)
qdc_add_bundle(from_manifest MANIFEST qdc.toml BUNDLE answer-far EMBED)
qdc_add_bundle(loose SOURCE answer.qd.py TARGETS cpu:native INCLUDE_DIRS ../library)
