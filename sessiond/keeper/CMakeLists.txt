mayfly_program(mayfly-keeper SOURCES *.c
  LIBS mayfly_state mayfly_spec mayfly_guest mayfly_record mayfly_action mayfly_shot_options)
mayfly_program(mayfly-notify SOURCES webhook/*.c PACKAGES libsoup-3.0)
