@echo off
rem Runs the isolation tests through the Sandboxie that is installed on this machine.
rem Then drives real windows: on this desktop, or in Windows Sandbox with BELLJAR_TEST_SANDBOX=1.
rem They use scratch folders and boxes of their own. Arguments go to the test program.
setlocal
cd /d "%~dp0.."
set BELLJAR_TEST_LIVE=1
cargo test --locked --no-fail-fast --test windows --test windows_desktop -- %*
exit /b %ERRORLEVEL%
