runvitals_layer(probes/python USES rv_os)
# The subfolders compile as one file, so that the calls made for every frame can be inlined.
set_target_properties(rv_probes_python PROPERTIES UNITY_BUILD_MODE BATCH UNITY_BUILD_BATCH_SIZE 0)
