mayfly_program(mayfly-keeper SOURCES *.c checkpoints/*.c drive/*.c lifecycle/*.c oversight/*.c
  LIBS mayfly_state mayfly_spec mayfly_sandbox mayfly_record mayfly_protocol)
