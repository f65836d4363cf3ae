from memstream.doors.cli import main

main()
