<?xml version="1.0" encoding="UTF-8"?>
<!-- Empty: without a menu file of ours, Openbox would load the system's. -->
<openbox_menu xmlns="http://openbox.org/3.4/menu"/>
