Add-Type -AssemblyName PresentationFramework
$window = [Windows.Markup.XamlReader]::Parse(@'
<Window xmlns="http://schemas.microsoft.com/winfx/2006/xaml/presentation" Title="Form" Width="400" Height="400">
  <StackPanel>
    <Label Name="Caption" Content="Name"/>
    <TextBox Name="Field" AutomationProperties.LabeledBy="{Binding ElementName=Caption}"/>
    <CheckBox Name="Subscribe" Content="Subscribe"/>
    <ComboBox Name="Colour"><ComboBoxItem Content="Red"/><ComboBoxItem Content="Green"/></ComboBox>
    <Slider Name="Volume" Maximum="10"/>
    <Button Name="Save" Content="Save"/>
    <Button Name="Ask" Content="Ask"/>
    <Button Name="Pad" Content="Pad" Height="80"/>
    <TextBlock Name="Status" Text="new"/>
  </StackPanel>
</Window>
'@)
foreach ($name in 'Field', 'Subscribe', 'Colour', 'Volume', 'Save', 'Ask', 'Pad', 'Status') {
    Set-Variable $name $window.FindName($name)
}
$Save.Add_Click({ $Status.Text = "$($Field.Text) $($Subscribe.IsChecked) $($Colour.Text) $($Volume.Value)" })
$Ask.Add_Click({ [Windows.MessageBox]::Show($window, 'Sure?', 'Question'); $Status.Text = 'answered' })
$Pad.Add_PreviewStylusDown({ $Status.Text = "$($args[1].StylusDevice.TabletDevice.Type)" })
$window.ShowDialog()
