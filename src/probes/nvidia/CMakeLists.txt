runvitals_layer(probes/nvidia USES rv_os PRIVATE ${CMAKE_DL_LIBS})
